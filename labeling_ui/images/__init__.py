"""Items' images: their markup, their addresses, and the script that loads and enlarges them."""
