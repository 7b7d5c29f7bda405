"""How the engine is compiled. Nothing here knows the rules."""
