#include "base/fail.h"

namespace ferrule {

void throw_error(std::initializer_list<TextPart> parts) { throw Error(join_parts(parts)); }

}  // namespace ferrule
