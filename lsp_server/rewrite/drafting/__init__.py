"""What all passes share: drafting the nodes that replace others, checking them, and making the edits."""
