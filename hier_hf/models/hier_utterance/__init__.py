"""The hierarchical utterance transformer: classifying a run of turns."""
