"""What all the other rooms share: what an agent is, users' files, a run's folder, statistics."""
