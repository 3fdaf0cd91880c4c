"""What users can ask for. The API, the console and the command line call these, and never each other."""
