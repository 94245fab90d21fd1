"""Text, HTML and plots of plain results. Matplotlib loads on first use."""
