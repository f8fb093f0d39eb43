// Sliding a window over an image whose rows are pixels and whose columns are channels.
// The host defines TRANSPOSED, and TILE_PIXELS: how many output pixels of one line a work-item computes.

typedef struct {
  int input, output, taps, stride, dilation, pad_begin, pad_end;
} Slide;

// A slide arrives as a vector, since some drivers mislay the fields of a struct.
static inline Slide as_slide(int8 v) {
  const Slide slide = {v.s0, v.s1, v.s2, v.s3, v.s4, v.s5, v.s6};
  return slide;
}

// Whether a tap of an output falls on an input position. In a transposed convolution most fall between two.
static inline bool is_in_phase(Slide slide, int output, int tap) {
  return !TRANSPOSED || (output + slide.pad_begin - tap * slide.dilation) % slide.stride == 0;
}

// The input position of a tap that is in phase; -1 in the padding.
static inline int source_of(Slide slide, int output, int tap) {
  const int position = TRANSPOSED ? (output + slide.pad_begin - tap * slide.dilation) / slide.stride
                                  : output * slide.stride + tap * slide.dilation - slide.pad_begin;
  return position >= 0 && position < slide.input ? position : -1;
}

// The output pixels (image, y, x + i * step). A transposed convolution's are a stride apart, so they share a phase.
typedef struct {
  int image, y, x, step;
} Tile;

// A line may be given more tiles than it needs.
static inline Tile tile_at(int index, int tiles_in_line, Slide down, Slide across) {
  const int step = TRANSPOSED ? across.stride : 1;
  const int line = index / tiles_in_line;
  const int place = index % tiles_in_line;
  const Tile tile = {line / down.output, line % down.output, place / step * step * TILE_PIXELS + place % step, step};
  return tile;
}

static inline int x_of(Tile tile, int i) { return tile.x + i * tile.step; }

static inline int output_row(Tile tile, int i, Slide down, Slide across) {
  return (tile.image * down.output + tile.y) * across.output + x_of(tile, i);
}
