"""Many games in arrays, with every input checked: the layer between the engine and its faces."""
