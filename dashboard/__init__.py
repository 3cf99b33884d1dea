"""The Streamlit dashboard. It draws what `engine` computes."""
