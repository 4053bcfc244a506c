"""The kernels that the benchmark times: each in index notation, beside a peer in C."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    name: str
    parameters: str  # As the notation declares them. The last array is the output.
    statements: str
    sizes: dict[str, int]
    peer: str  # C statements over the same names. One that calls `cblas_` is OpenBLAS; any other is clang's loops.


def loops(headers: str, body: str) -> str:
    """`loops("i<m j<n", body)` is a C nest whose outer loop is threaded."""
    bounds = [header.split("<") for header in headers.split()]
    nest = "".join(f"for (long {index} = 0; {index} < {end}; {index}++) " for index, end in bounds)
    return f"\n#pragma omp parallel for\n{nest}{{ {body} }}"


def gemm(name: str, m: int, n: int, k: int, element: str = "f32", a: str = "ik", b: str = "kj") -> Workload:
    """A matrix product whose operands are laid out as `a` and `b` spell."""
    size = {"i": "m", "j": "n", "k": "d"}
    flag = {"ik": "CblasNoTrans", "kj": "CblasNoTrans", "ki": "CblasTrans", "jk": "CblasTrans"}
    return Workload(
        name,
        f"A: {element}[{size[a[0]]}, {size[a[1]]}], B: {element}[{size[b[0]]}, {size[b[1]]}], C: {element}[m, n]",
        f"C[i, j] = sum[k](A[{a[0]}, {a[1]}] * B[{b[0]}, {b[1]}])",
        {"m": m, "n": n, "d": k},
        f"cblas_{'s' if element == 'f32' else 'd'}gemm(CblasRowMajor, {flag[a]}, {flag[b]}, m, n, d, "
        f"1, *A, {size[a[1]]}, *B, {size[b[1]]}, 0, *C, n);",
    )


def product(name: str, element: str, total: str, start: str, statement: str, update: str) -> Workload:
    """A matrix product that no BLAS offers, against the loop order that clang vectorises."""
    inner = f"for (long k = 0; k < d; k++) for (long j = 0; j < n; j++) {update};"
    return Workload(
        name,
        f"A: {element}[m, d], B: {element}[d, n], C: {total}[m, n]",
        f"C[i, j] = {statement}",
        {"m": 384, "n": 384, "d": 384},
        loops("i<m", f"for (long j = 0; j < n; j++) C[i][j] = {start}; {inner}"),
    )


def axpy(element: str) -> Workload:
    return Workload(
        f"axpy {element}",
        f"X: {element}[n], Y: {element}[n], Z: {element}[n]",
        "Z[i] = 3 * X[i] + Y[i]",
        {"n": 1 << 18},
        loops("i<n", "Z[i] = 3 * X[i] + Y[i];"),
    )


def softmax(name: str, m: int, n: int) -> Workload:
    row = """float top = -1e30f, total = 0;
        for (long j = 0; j < n; j++) top = fmaxf(top, X[i][j]);
        for (long j = 0; j < n; j++) total += Y[i][j] = expf(X[i][j] - top);
        for (long j = 0; j < n; j++) Y[i][j] /= total;"""
    statements = """top[i] = max[j](X[i, j])
        weight[i, j] = exp(X[i, j] - top[i])
        total[i] = sum[j](weight[i, j])
        Y[i, j] = weight[i, j] / total[i]"""
    return Workload(name, "X: f32[m, n], Y: f32[m, n]", statements, {"m": m, "n": n}, loops("i<m", row))


def transpose(name: str, element: str, m: int, n: int) -> Workload:
    call = f"cblas_{'s' if element == 'f32' else 'd'}omatcopy(CblasRowMajor, CblasTrans, m, n, 1, *A, n, *B, m);"
    return Workload(name, f"A: {element}[m, n], B: {element}[n, m]", "B[j, i] = A[i, j]", {"m": m, "n": n}, call)


SQUARE = {"m": 2048, "n": 2048}

WORKLOADS = [
    gemm("matmul 1024", 1024, 1024, 1024),
    gemm("matmul f64", 768, 768, 768, "f64"),
    gemm("matmul prime", 509, 521, 523),
    gemm("matmul AtB", 1024, 1024, 1024, a="ki"),
    gemm("matmul ABt", 512, 512, 512, b="jk"),
    gemm("matmul AtBt", 512, 512, 512, a="ki", b="jk"),
    gemm("matmul 64", 64, 64, 64),
    gemm("matmul 8", 8, 8, 8),
    gemm("matmul few rows", 8, 2048, 1024),
    gemm("matmul few columns", 2048, 8, 1024),
    gemm("matmul shallow", 1024, 1024, 16),
    gemm("matmul deep", 128, 128, 16384),
    product("matmul i8", "i8", "i32", "0", "sum[k](i32(A[i, k]) * i32(B[k, j]))", "C[i][j] += A[i][k] * B[k][j]"),
    product("matmul i32", "i32", "i32", "0", "sum[k](A[i, k] * B[k, j])", "C[i][j] += A[i][k] * B[k][j]"),
    product(
        "matmul f16", "f16", "f32", "0", "sum[k](f32(A[i, k]) * f32(B[k, j]))", "C[i][j] += (float)A[i][k] * B[k][j]"
    ),
    product(
        "matmul bf16", "bf16", "f32", "0", "sum[k](f32(A[i, k]) * f32(B[k, j]))", "C[i][j] += (float)A[i][k] * B[k][j]"
    ),
    product(
        "min-plus", "f32", "f32", "1e30f", "min[k](A[i, k] + B[k, j])", "C[i][j] = fminf(C[i][j], A[i][k] + B[k][j])"
    ),
    Workload(
        "batched matmul",
        "A: f32[p, m, d], B: f32[p, d, n], C: f32[p, m, n]",
        "C[b, i, j] = sum[k](A[b, i, k] * B[b, k, j])",
        {"p": 32, "m": 96, "n": 128, "d": 80},
        "for (long b = 0; b < p; b++) "
        "cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, d, 1, *A[b], d, *B[b], n, 0, *C[b], n);",
    ),
    Workload(
        "4-d contraction",
        "A: f32[p, m, d, e], B: f32[d, e, n], C: f32[p, m, n]",
        "C[b, i, j] = sum[k, l](A[b, i, k, l] * B[k, l, j])",
        {"p": 16, "m": 48, "n": 256, "d": 24, "e": 20},
        "cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p * m, n, d * e, 1, ***A, d * e, **B, n, 0, **C, n);",
    ),
    Workload(
        "matvec",
        "A: f32[m, n], X: f32[n], Y: f32[m]",
        "Y[i] = sum[j](A[i, j] * X[j])",
        SQUARE,
        "cblas_sgemv(CblasRowMajor, CblasNoTrans, m, n, 1, *A, n, X, 1, 0, Y, 1);",
    ),
    Workload(
        "vecmat",
        "A: f32[m, n], X: f32[m], Y: f32[n]",
        "Y[j] = sum[i](A[i, j] * X[i])",
        SQUARE,
        "cblas_sgemv(CblasRowMajor, CblasTrans, m, n, 1, *A, n, X, 1, 0, Y, 1);",
    ),
    Workload(
        "outer product",
        "X: f32[m], Y: f32[n], A: f32[m, n]",
        "A[i, j] = X[i] * Y[j]",
        {"m": 512, "n": 500},
        loops("i<m j<n", "A[i][j] = X[i] * Y[j];"),
    ),
    transpose("transpose", "f32", 2048, 2048),
    transpose("transpose f64", "f64", 1021, 509),
    Workload(
        "NCHW to NHWC",
        "A: f32[p, c, m, n], B: f32[p, m, n, c]",
        "B[b, y, x, f] = A[b, f, y, x]",
        {"p": 4, "c": 64, "m": 56, "n": 56},
        loops("b<p y<m x<n f<c", "B[b][y][x][f] = A[b][f][y][x];"),
    ),
    axpy("f32"),
    axpy("f16"),
    axpy("i8"),
    Workload(
        "every other",
        "X: f32[m], Y: f32[n]",
        "Y[i] = X[2 * i] * X[2 * i + 1]",
        {"m": 1 << 18, "n": 1 << 17},
        loops("i<n", "Y[i] = X[2 * i] * X[2 * i + 1];"),
    ),
    Workload(
        "norms of 3-vectors",
        "X: f32[n, 3], Y: f32[n]",
        "Y[i] = sqrt(sum[k](X[i, k] * X[i, k]))",
        {"n": 1 << 17},
        loops("i<n", "Y[i] = sqrtf(X[i][0] * X[i][0] + X[i][1] * X[i][1] + X[i][2] * X[i][2]);"),
    ),
    softmax("softmax", 1024, 1024),
    softmax("softmax short rows", 16384, 37),
    Workload(
        "row argmax",
        "X: f32[m, n], Y: i32[m]",
        "Y[i] = i32(argmax[j](X[i, j]))",
        {"m": 1024, "n": 1000},
        loops("i<m", "int at = 0; for (long j = 1; j < n; j++) if (X[i][j] > X[i][at]) at = j; Y[i] = at;"),
    ),
    Workload(
        "row scan",
        "X: f32[m, n], Y: f32[m, n]",
        "Y[i, j] = (Y[i, j - 1] else 0) + X[i, j]",
        {"m": 1000, "n": 1000},
        loops("i<m", "float total = 0; for (long j = 0; j < n; j++) Y[i][j] = total += X[i][j];"),
    ),
    Workload(
        "5-point stencil",
        "X: f64[h, w], Y: f64[m, n]",
        "Y[i, j] = X[i, j + 1] + X[i + 1, j] + X[i + 1, j + 2] + X[i + 2, j + 1] - 4 * X[i + 1, j + 1]",
        {"h": 1002, "w": 1002, "m": 1000, "n": 1000},
        loops("i<m j<n", "Y[i][j] = X[i][j+1] + X[i+1][j] + X[i+1][j+2] + X[i+2][j+1] - 4 * X[i+1][j+1];"),
    ),
    Workload(
        "periodic stencil",
        "X: f32[m, n], Y: f32[m, n]",
        "Y[i, j] = X[(i + m - 1) % m, j] + X[(i + 1) % m, j] + X[i, (j + n - 1) % n] + X[i, (j + 1) % n]",
        {"m": 512, "n": 512},
        loops("i<m j<n", "Y[i][j] = X[(i+m-1) % m][j] + X[(i+1) % m][j] + X[i][(j+n-1) % n] + X[i][(j+1) % n];"),
    ),
    Workload(
        "padded 5x5 filter",
        "X: f32[m, n], W: f32[5, 5], Y: f32[m, n]",
        "Y[y, x] = sum[r, s]((X[y + r - 2, x + s - 2] else 0) * W[r, s])",
        {"m": 720, "n": 1280},
        loops(
            "y<m x<n",
            """float total = 0;
            for (long r = -2; r < 3; r++) for (long s = -2; s < 3; s++)
              if (y + r >= 0 && y + r < m && x + s >= 0 && x + s < n) total += X[y + r][x + s] * W[r + 2][s + 2];
            Y[y][x] = total;""",
        ),
    ),
    Workload(
        "average pool NCHW",
        "X: f32[c, h, w], Y: f32[c, m, n]",
        "Y[f, y, x] = sum[r in 0..2, s in 0..2](X[f, 2 * y + r, 2 * x + s]) / 4",
        {"c": 32, "h": 112, "w": 112, "m": 56, "n": 56},
        loops(
            "f<c y<m x<n",
            "Y[f][y][x] = (X[f][2*y][2*x] + X[f][2*y][2*x+1] + X[f][2*y+1][2*x] + X[f][2*y+1][2*x+1]) / 4;",
        ),
    ),
    Workload(
        "FIR filter",
        "X: f32[m], W: f32[d], Y: f32[n]",
        "Y[i] = sum[k](X[i + k] * W[k])",
        {"m": 100031, "d": 32, "n": 100000},
        loops("i<n", "float total = 0; for (long k = 0; k < d; k++) total += X[i + k] * W[k]; Y[i] = total;"),
    ),
    Workload(
        "convolution NCHW",
        "X: f32[c, h, w], W: f32[e, c, 3, 3], Y: f32[e, m, n]",
        "Y[f, y, x] = sum[k, r, s](X[k, y + r, x + s] * W[f, k, r, s])",
        {"c": 64, "e": 64, "h": 58, "w": 58, "m": 56, "n": 56},
        loops(
            "f<e y<m",
            """for (long x = 0; x < n; x++) Y[f][y][x] = 0;
            for (long k = 0; k < c; k++) for (long x = 0; x < n; x++) for (long r = 0; r < 3; r++)
              for (long s = 0; s < 3; s++) Y[f][y][x] += X[k][y + r][x + s] * W[f][k][r][s];""",
        ),
    ),
    Workload(
        "max pool",
        "X: f32[h, w, c], Y: f32[m, n, c]",
        "Y[y, x, f] = max[r in 0..2, s in 0..2](X[2 * y + r, 2 * x + s, f])",
        {"h": 112, "w": 112, "m": 56, "n": 56, "c": 64},
        loops(
            "y<m x<n f<c",
            "Y[y][x][f] = fmaxf(fmaxf(X[2*y][2*x][f], X[2*y][2*x+1][f]), fmaxf(X[2*y+1][2*x][f], X[2*y+1][2*x+1][f]));",
        ),
    ),
    Workload(
        "triangular matmul",
        "A: f64[m, m], B: f64[m, n], C: f64[m, n]",
        "C[i, j] = sum[k in 0..i + 1](A[i, k] * B[k, j])",
        {"m": 400, "n": 400},
        loops(
            "i<m",
            """for (long j = 0; j < n; j++) C[i][j] = 0;
            for (long k = 0; k <= i; k++) for (long j = 0; j < n; j++) C[i][j] += A[i][k] * B[k][j];""",
        ),
    ),
    Workload(
        "column softmax",
        "X: f32[m, n], Y: f32[m, n]",
        """top[j] = max[i](X[i, j])
        weight[i, j] = exp(X[i, j] - top[j])
        total[j] = sum[i](weight[i, j])
        Y[i, j] = weight[i, j] / total[j]""",
        {"m": 1000, "n": 1024},
        """float top[n], total[n];
        for (long j = 0; j < n; j++) top[j] = -1e30f, total[j] = 0;
        for (long i = 0; i < m; i++) for (long j = 0; j < n; j++) top[j] = fmaxf(top[j], X[i][j]);
        for (long i = 0; i < m; i++) for (long j = 0; j < n; j++) total[j] += Y[i][j] = expf(X[i][j] - top[j]);
        for (long i = 0; i < m; i++) for (long j = 0; j < n; j++) Y[i][j] /= total[j];""",
    ),
    Workload(
        "channel sums",
        "X: f32[p, c, m, n], Y: f32[c]",
        "Y[f] = sum[b, y, x](X[b, f, y, x])",
        {"p": 8, "c": 64, "m": 56, "n": 56},
        loops(
            "f<c",
            """float total = 0;
            for (long b = 0; b < p; b++) for (long y = 0; y < m; y++) for (long x = 0; x < n; x++)
              total += X[b][f][y][x];
            Y[f] = total;""",
        ),
    ),
    Workload(
        "pairwise distances",
        "A: f32[m, d], B: f32[n, d], C: f32[m, n]",
        "C[i, j] = sum[k](abs(A[i, k] - B[j, k]))",
        {"m": 512, "n": 512, "d": 96},
        loops("i<m j<n", "float t = 0; for (long k = 0; k < d; k++) t += fabsf(A[i][k] - B[j][k]); C[i][j] = t;"),
    ),
    Workload(
        "depthwise convolution",
        "X: f32[h, w, c], W: f32[3, 3, c], Y: f32[m, n, c]",
        "Y[y, x, f] = sum[r, s](X[y + r, x + s, f] * W[r, s, f])",
        {"h": 58, "w": 58, "m": 56, "n": 56, "c": 128},
        loops(
            "y<m x<n f<c",
            """float total = 0;
            for (long r = 0; r < 3; r++) for (long s = 0; s < 3; s++) total += X[y + r][x + s][f] * W[r][s][f];
            Y[y][x][f] = total;""",
        ),
    ),
    Workload(
        "5x5 image filter",
        "X: f32[h, w], W: f32[5, 5], Y: f32[m, n]",
        "Y[y, x] = sum[r, s](X[y + r, x + s] * W[r, s])",
        {"h": 724, "w": 1284, "m": 720, "n": 1280},
        loops(
            "y<m x<n",
            """float total = 0;
            for (long r = 0; r < 5; r++) for (long s = 0; s < 5; s++) total += X[y + r][x + s] * W[r][s];
            Y[y][x] = total;""",
        ),
    ),
    Workload(
        "separable filter",
        "X: f32[h, w], W: f32[7], Y: f32[m, n]",
        """T[y in 0..h, x in 0..n] = sum[s](X[y, x + s] * W[s])
        Y[y, x] = sum[r](T[y + r, x] * W[r])""",
        {"h": 1086, "w": 1926, "m": 1080, "n": 1920},
        "static float T[1086][1920];"
        + loops("y<h x<n", "float t = 0; for (long s = 0; s < 7; s++) t += X[y][x + s] * W[s]; T[y][x] = t;")
        + loops("y<m x<n", "float t = 0; for (long r = 0; r < 7; r++) t += T[y + r][x] * W[r]; Y[y][x] = t;"),
    ),
    Workload(
        "product of loads",
        "A: f32[m, d], B: f32[n, e], C: f32[m, n]",
        "C[i, j] = sum[k](A[i, k] * B[j, k + 1])",
        {"m": 512, "n": 512, "d": 512, "e": 513},
        "cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, d, 1, *A, d, *B + 1, e, 0, *C, n);",
    ),
    Workload(
        "static 8x8 batch f64",
        "A: f64[p, 8, 8], B: f64[p, 8, 8], C: f64[p, 8, 8]",
        "C[b, i, j] = sum[k](A[b, i, k] * B[b, j, k])",
        {"p": 500},
        loops(
            "b<p i<8 j<8", "double t = 0; for (long k = 0; k < 8; k++) t += A[b][i][k] * B[b][j][k]; C[b][i][j] = t;"
        ),
    ),
    Workload(
        "RGB to grey",
        "X: i8[m, n, 3], Y: i8[m, n]",
        "Y[y, x] = i8((77 * i32(X[y, x, 0]) + 150 * i32(X[y, x, 1]) + 29 * i32(X[y, x, 2])) / 256)",
        {"m": 720, "n": 1280},
        loops("y<m x<n", "Y[y][x] = (77 * X[y][x][0] + 150 * X[y][x][1] + 29 * X[y][x][2]) / 256;"),
    ),
]
