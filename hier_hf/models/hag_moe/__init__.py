"""HAG-MoE: sentiment towards an aspect."""
