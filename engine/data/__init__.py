"""Images, labels and datasets as users have them."""
