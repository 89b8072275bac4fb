"""The Gradio demo. Each tab has a module that says what it asks for and shows; the others serve every tab."""
