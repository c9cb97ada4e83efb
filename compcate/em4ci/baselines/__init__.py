"""Other ways to answer an identifiable query, to set beside EM4CI."""
