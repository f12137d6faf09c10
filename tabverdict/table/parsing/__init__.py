"""What cells mean: numbers, dates and categories as people write them."""
