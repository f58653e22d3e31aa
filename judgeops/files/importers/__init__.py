"""Other tools' files: Inspect AI logs, promptfoo results and Label Studio exports."""
