"""This package fetches a model, and runs it with the embedded llama.cpp."""
