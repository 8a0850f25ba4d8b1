"""Works out what else must change when a file or folder moves."""
