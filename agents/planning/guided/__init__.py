"""The common beam, which anyone's guide can steer."""
