"""How the graph is put together: names, order, scopes, operators and functions."""
