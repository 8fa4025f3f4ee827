"""The dashboard, and the only part of spms that imports streamlit.

A page script is written with `shell`, `show`, `actions` and `text`. `sidebar` and `session` serve every page, and each
other folder holds the parts of one page.
"""
