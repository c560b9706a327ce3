"""What to do after a finding: search for a less discriminatory alternative, or ask some people."""
