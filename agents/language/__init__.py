"""Language models: tasks for them, and any of them as an agent."""
