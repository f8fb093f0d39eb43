// The elementwise operators, under the names of UnaryKind and BinaryKind. A truth is 1 or 0.

static inline float4 truth(int4 mask) { return convert_float4(-mask); }
static inline float4 logistic(float4 x) { return 1 / (1 + exp(-x)); }

// Unlike clamp, this passes NaN on, and lets `highest` win where the bounds cross.
static inline float4 bounded(float4 x, float lowest, float highest) {
  x = x < lowest ? (float4)lowest : x;
  return x > highest ? (float4)highest : x;
}

static inline float4 with_sign_of_divisor(float4 rest, float4 divisor) {
  return copysign(rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest, divisor);
}

// A division may be 2.5 ulp out, which would take 6 / 3 down to 1. The sign of the remainder is exact.
static inline float4 floored_quotient(float4 a, float4 b) {
  const float4 nearest = rint(a / b);
  return fma(nearest, b, -a) * sign(b) > 0 ? nearest - 1 : nearest;
}

// The library's erfc has many branches, and spills a product's registers. This takes erfc(z) as t * P(t) * exp(-z * z),
// with t = 1 / (1 + z / 2). P is a least-squares fit for z up to 10, whose relative error is 2e-7.
static inline float4 normal_cdf(float4 x) {
  const float4 t = 1 / (1 + 0.5f * M_SQRT1_2_F * fabs(x));
  const float coefficients[] = {-0.062475346f, 0.299871922f, -0.516148627f, 0.308104604f, -0.0452392437f,
                                0.209711298f,  0.241533414f, 0.282564849f,  0.282076985f};
  float4 sum = 0;
  FOR_EACH(k, 9) sum = multiply_add(sum, t, (float4)coefficients[k]);
  const float4 tail = 0.5f * t * sum * exp(-0.5f * x * x);
  return x < 0 ? tail : 1 - tail;
}

#define UNARY(Name, formula) \
  static inline float4 Name(float4 x, float alpha, float beta) { return formula; }
UNARY(Abs, fabs(x))
UNARY(Neg, -x)
UNARY(Sign, isnan(x) ? x : sign(x))
UNARY(Ceil, ceil(x))
UNARY(Floor, floor(x))
UNARY(Round, rint(x))
UNARY(Sqrt, sqrt(x))
UNARY(Rsqrt, rsqrt(x))
UNARY(Reciprocal, 1 / x)
UNARY(Exp, exp(x))
UNARY(Log, log(x))
UNARY(Erf, erf(x))
UNARY(Sin, sin(x))
UNARY(Cos, cos(x))
UNARY(Tan, tan(x))
UNARY(Asin, asin(x))
UNARY(Acos, acos(x))
UNARY(Atan, atan(x))
UNARY(Sinh, sinh(x))
UNARY(Cosh, cosh(x))
UNARY(Tanh, tanh(x))
UNARY(Asinh, asinh(x))
UNARY(Acosh, acosh(x))
UNARY(Atanh, atanh(x))
UNARY(Clamp, bounded(x, alpha, beta))
UNARY(LeakyRelu, x < 0 ? alpha * x : x)
UNARY(Elu, x < 0 ? alpha * expm1(x) : x)
UNARY(Sigmoid, logistic(x))
UNARY(Softplus, fmax(x, 0.0f) + log1p(exp(-fabs(x))))
UNARY(HardSigmoid, bounded(alpha * x + beta, 0, 1))
UNARY(HardSwish, x * bounded(x * (1.0f / 6) + 0.5f, 0, 1))
UNARY(Silu, x * logistic(x))
UNARY(Gelu, x * normal_cdf(x))
UNARY(GeluTanh, x * logistic(M_SQRT2_F * M_2_SQRTPI_F * (x + 0.044715f * x * x * x)))
UNARY(Not, truth(x == 0))
UNARY(IsNan, truth(isnan(x)))
UNARY(Linear, alpha * x + beta)
UNARY(ScaledTanh, alpha * tanh(beta * x))
UNARY(Softsign, x / (1.0f + fabs(x)))
UNARY(ThresholdedRelu, x > alpha ? x : 0.0f)

#define BINARY(Name, formula) \
  static inline float4 Name(float4 a, float4 b) { return formula; }
BINARY(Add, a + b)
BINARY(Sub, a - b)
BINARY(Mul, a * b)
BINARY(Div, a / b)
BINARY(FloorDiv, floored_quotient(a, b))
BINARY(Mod, with_sign_of_divisor(fmod(a, b), b))
BINARY(Remainder, fmod(a, b))
BINARY(Pow, pow(a, b))
BINARY(Min, a < b || isnan(a) ? a : b)
BINARY(Max, a > b || isnan(a) ? a : b)
BINARY(SquaredDifference, (a - b) * (a - b))
BINARY(Atan2, atan2(a, b))
BINARY(PRelu, a < 0 ? a * b : a)
BINARY(Equal, truth(a == b))
BINARY(NotEqual, truth(a != b))
BINARY(Less, truth(a < b))
BINARY(LessEqual, truth(a <= b))

// Plain integers of every width are computed as 64 bits, and unsigned where they may wrap round.
#define INTEGER_BINARY(Name, formula) \
  static inline long4 Integer##Name(long4 a, long4 b) { return formula; }
INTEGER_BINARY(Add, as_long4(as_ulong4(a) + as_ulong4(b)))
INTEGER_BINARY(Sub, as_long4(as_ulong4(a) - as_ulong4(b)))
INTEGER_BINARY(Mul, as_long4(as_ulong4(a) * as_ulong4(b)))
INTEGER_BINARY(Min, min(a, b))
INTEGER_BINARY(Max, max(a, b))
INTEGER_BINARY(And, a & b)
INTEGER_BINARY(Or, a | b)
INTEGER_BINARY(Xor, a ^ b)
INTEGER_BINARY(Equal, -(a == b))
INTEGER_BINARY(NotEqual, -(a != b))
INTEGER_BINARY(Less, -(a < b))
INTEGER_BINARY(LessEqual, -(a <= b))
