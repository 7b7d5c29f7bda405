"""Playing agents on numbered deals, saving their games, and reporting their wins."""
