"""What a person hands on: HTML reports, the methods statement, and exports."""
