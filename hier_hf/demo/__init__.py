"""The Gradio demo: a module for each tab."""
