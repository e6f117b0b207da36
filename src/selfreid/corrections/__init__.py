"""What a user says of who is who: read from a CSV file, placed on the boxes, and learned from."""
