"""What one does with finished runs: report and play. Also the speed benchmark."""
