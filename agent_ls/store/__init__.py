"""This package holds what is kept between runs."""
