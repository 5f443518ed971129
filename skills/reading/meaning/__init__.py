"""Settle what each table means: as the user says, as its source says, or by a guess."""
