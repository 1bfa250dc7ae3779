"""The names and defaults of a model's arguments, by which a call is matched to the examples."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, count
from typing import Any, NamedTuple, Self

import torch

from ttmlir_py.errors import InputError
from ttmlir_py.frontends.examples import is_same_value
from ttmlir_py.frontends.pytorch.trees import matched


class Signature(NamedTuple):
    positional: Sequence[str]
    defaults: Mapping[str, Any]

    @classmethod
    def of(cls, model: Callable[..., Any]) -> Self:
        forward = model.forward if isinstance(model, torch.nn.Module) else model
        try:
            parameters = inspect.signature(forward).parameters.values()
        except ValueError:  # PyTorch's built-in functions have no signature.
            parameters = ()
        return cls(
            [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD],
            {each.name: each.default for each in parameters if each.default is not each.empty},
        )

    def by_name(self, arguments: Sequence[Any]) -> dict[str, Any]:
        unnamed = (f"arg{index}" for index in count(len(self.positional)))
        return dict(zip(chain(self.positional, unnamed), arguments, strict=False))

    def tensors(
        self, examples: Mapping[str, Any], arguments: Sequence[Any], named: Mapping[str, Any]
    ) -> list[Any]:
        """What a call has at the examples' slots. To give a default is the same as to omit it."""
        given = self.by_name(arguments)
        for name in given.keys() & named.keys():
            raise InputError(f"argument {name} is given twice")
        given |= named
        for name in (given.keys() ^ examples.keys()) & self.defaults.keys():
            if is_same_value(self.defaults[name], given.get(name, examples.get(name))):
                if name in given:
                    del given[name]
                else:
                    given[name] = self.defaults[name]
        return [value for _, value in matched(examples, given)]
