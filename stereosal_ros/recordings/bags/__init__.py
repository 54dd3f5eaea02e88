"""ROS 1 and ROS 2 bag readers.

The containers are parsed here because a robot that loses power leaves a bag without an index or
metadata.yaml, and with a truncated last chunk. `rosbags` rejects such a bag, `mcap` drops the truncated
chunk, and SQLite can lose every row. These readers return every complete message and report the rest.
Messages are deserialized by `rosbags`.
"""
