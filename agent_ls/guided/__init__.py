"""The driver for small models. The program takes the steps, and the model only chooses and writes.

No pattern over the user's words decides what they mean. Paths, symbols and commands that exist are evidence.
"""
