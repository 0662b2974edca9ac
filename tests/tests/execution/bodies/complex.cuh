// The formula at that place in `FORMULAS` of complex.rs.
template <class T>
TILE_DEVICE Complex<T> formula(u32 which, Complex<T> z, Complex<T> w) {
    const T x = real(w);
    switch (which) {
        case 0: return z / w;
        case 1: return z /= w;
        case 2: return x / z;
        case 3: return {abs(z), arg(z)};
        case 4: return proj(z);
        case 5: return polar(z.real(), z.imag());
        case 6: return sqrt(z);
        case 7: return exp(z);
        case 8: return log(z);
        case 9: return log10(z);
        case 10: return sin(z);
        case 11: return cos(z);
        case 12: return {T(z == w), T(z != w)};
        case 13: return {imag(z), norm_sqr(z)};
        case 14: return -(+z);
        case 15: return z + w;
        case 16: return z - w;
        case 17: return z * w;
        case 18: return conj(z) * w;
        case 19: return z * conj(w);
        case 20: return conj(z) * conj(w);
        case 21: return z + x;
        case 22: return z - x;
        case 23: return z * x;
        case 24: return z / x;
        case 25: return x + z;
        case 26: return x - z;
        case 27: return x * z;
        case 28: return z += w;
        case 29: return z -= w;
        case 30: return z *= w;
        case 31: return z += x;
        case 32: return z -= x;
        case 33: return z *= x;
        default: return z /= x;
    }
}
