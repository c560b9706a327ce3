"""The sentences of a report, which the page, the terminal, Markdown and the workbook lay out."""
