"""What a binary does with memory and time, for people and their scripts."""
