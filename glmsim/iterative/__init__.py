"""What the algorithms that iterate means share, whatever the family."""
