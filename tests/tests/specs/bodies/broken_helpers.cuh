TILE_DEVICE u32 one() { return 1; }
TILE_DEVICE u32 two() { return missing_in_helpers; }
