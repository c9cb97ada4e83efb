"""What each page draws, in a folder for each page."""
