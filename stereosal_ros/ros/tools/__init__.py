"""The player, the demo and an isolated ROS session."""
