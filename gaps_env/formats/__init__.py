"""Users' files: reading them however they were saved, and writing them whole."""
