"""Values: data formats, the tilizer, and what each op computes."""
