"""This is the front end for editors that speak the Agent Client Protocol. Only this package knows its SDK."""
