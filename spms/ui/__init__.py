"""Pieces that pages share. The only part of spms that imports streamlit."""
