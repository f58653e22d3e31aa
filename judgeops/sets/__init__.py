"""Operations on sets: open, import, edit and export."""
