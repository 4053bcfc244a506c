// The named linalg ops. Each is a `linalg.generic` whose maps and body follow from one row:
//   ROW(X, KIND, "name", "indexing", body)
// The indexing lists the dimensions of each input and then of the output, a letter for each loop. A capital is a
// sliding position: in an input, `H` stands for `H * stride + h * dilation`. Without an indexing, all operands have one
// shape. sair/dialects/named_linalg.c says what the bodies compute.
#pragma once

// clang-format off
#define LINALG_CONTRACTIONS(ROW, X) \
  ROW(X, DOT,                      "dot",                      "k,k,",              PRODUCT) \
  ROW(X, MATVEC,                   "matvec",                   "mk,k,m",            PRODUCT) \
  ROW(X, VECMAT,                   "vecmat",                   "k,kn,n",            PRODUCT) \
  ROW(X, MATMUL,                   "matmul",                   "mk,kn,mn",          PRODUCT) \
  ROW(X, MATMUL_UNSIGNED,          "matmul_unsigned",          "mk,kn,mn",          PRODUCT) \
  ROW(X, MATMUL_TRANSPOSE_A,       "matmul_transpose_a",       "km,kn,mn",          PRODUCT) \
  ROW(X, MATMUL_TRANSPOSE_B,       "matmul_transpose_b",       "mk,nk,mn",          PRODUCT) \
  ROW(X, BATCH_MATVEC,             "batch_matvec",             "bmk,bk,bm",         PRODUCT) \
  ROW(X, BATCH_VECMAT,             "batch_vecmat",             "bk,bkn,bn",         PRODUCT) \
  ROW(X, BATCH_MATMUL,             "batch_matmul",             "bmk,bkn,bmn",       PRODUCT) \
  ROW(X, BATCH_MATMUL_TRANSPOSE_A, "batch_matmul_transpose_a", "bkm,bkn,bmn",       PRODUCT) \
  ROW(X, BATCH_MATMUL_TRANSPOSE_B, "batch_matmul_transpose_b", "bmk,bnk,bmn",       PRODUCT) \
  ROW(X, BATCH_REDUCE_MATMUL,      "batch_reduce_matmul",      "bmk,bkn,mn",        PRODUCT) \
  ROW(X, MMT4D,                    "mmt4d",                    "mkxz,nkyz,mnxy",    PRODUCT) \
  ROW(X, BATCH_MMT4D,              "batch_mmt4d",              "bmkxz,bnkyz,bmnxy", PRODUCT) \
  ROW(X, CONTRACT,                 "contract",                 NULL,                PRODUCT) \
  ROW(X, QUANTIZED_MATMUL,         "quantized_matmul",         "mk,kn,,,mn",        QUANTIZED_PRODUCT) \
  ROW(X, QUANTIZED_BATCH_MATMUL,   "quantized_batch_matmul",   "bmk,bkn,,,bmn",     QUANTIZED_PRODUCT)

#define LINALG_CONVOLUTIONS(ROW, X) \
  ROW(X, CONV_1D,              "conv_1d",                       "W,w,W",                PRODUCT) \
  ROW(X, CONV_2D,              "conv_2d",                       "HW,hw,HW",             PRODUCT) \
  ROW(X, CONV_3D,              "conv_3d",                       "DHW,dhw,DHW",          PRODUCT) \
  ROW(X, CONV_NWC_WCF,         "conv_1d_nwc_wcf",               "nWc,wcf,nWf",          PRODUCT) \
  ROW(X, CONV_NCW_FCW,         "conv_1d_ncw_fcw",               "ncW,fcw,nfW",          PRODUCT) \
  ROW(X, CONV_NHWC_HWCF,       "conv_2d_nhwc_hwcf",             "nHWc,hwcf,nHWf",       PRODUCT) \
  ROW(X, CONV_NHWC_FHWC,       "conv_2d_nhwc_fhwc",             "nHWc,fhwc,nHWf",       PRODUCT) \
  ROW(X, CONV_NCHW_FCHW,       "conv_2d_nchw_fchw",             "ncHW,fchw,nfHW",       PRODUCT) \
  ROW(X, CONV_NGCHW_FGCHW,     "conv_2d_ngchw_fgchw",           "ngcHW,fgchw,ngfHW",    PRODUCT) \
  ROW(X, CONV_NGCHW_GFCHW,     "conv_2d_ngchw_gfchw",           "ngcHW,gfchw,ngfHW",    PRODUCT) \
  ROW(X, CONV_NHWGC_GFHWC,     "conv_2d_nhwgc_gfhwc",           "nHWgc,gfhwc,nHWgf",    PRODUCT) \
  ROW(X, CONV_NDHWC_DHWCF,     "conv_3d_ndhwc_dhwcf",           "nDHWc,dhwcf,nDHWf",    PRODUCT) \
  ROW(X, CONV_NCDHW_FCDHW,     "conv_3d_ncdhw_fcdhw",           "ncDHW,fcdhw,nfDHW",    PRODUCT) \
  ROW(X, DEPTHWISE_NWC_WC,     "depthwise_conv_1d_nwc_wc",      "nWc,wc,nWc",           PRODUCT) \
  ROW(X, DEPTHWISE_NCW_CW,     "depthwise_conv_1d_ncw_cw",      "ncW,cw,ncW",           PRODUCT) \
  ROW(X, DEPTHWISE_NWC_WCM,    "depthwise_conv_1d_nwc_wcm",     "nWc,wcm,nWcm",         PRODUCT) \
  ROW(X, DEPTHWISE_NHWC_HWC,   "depthwise_conv_2d_nhwc_hwc",    "nHWc,hwc,nHWc",        PRODUCT) \
  ROW(X, DEPTHWISE_NCHW_CHW,   "depthwise_conv_2d_nchw_chw",    "ncHW,chw,ncHW",        PRODUCT) \
  ROW(X, DEPTHWISE_NHWC_HWCM,  "depthwise_conv_2d_nhwc_hwcm",   "nHWc,hwcm,nHWcm",      PRODUCT) \
  ROW(X, DEPTHWISE_NDHWC_DHWC, "depthwise_conv_3d_ndhwc_dhwc",  "nDHWc,dhwc,nDHWc",     PRODUCT) \
  ROW(X, DEPTHWISE_NCDHW_CDHW, "depthwise_conv_3d_ncdhw_cdhw",  "ncDHW,cdhw,ncDHW",     PRODUCT) \
  ROW(X, DEPTHWISE_NDHWC_DHWCM, "depthwise_conv_3d_ndhwc_dhwcm", "nDHWc,dhwcm,nDHWcm",  PRODUCT) \
  ROW(X, CONV_NHWC_HWCF_Q,     "conv_2d_nhwc_hwcf_q",           "nHWc,hwcf,,,nHWf",     QUANTIZED_PRODUCT) \
  ROW(X, CONV_NHWC_FHWC_Q,     "conv_2d_nhwc_fhwc_q",           "nHWc,fhwc,,,nHWf",     QUANTIZED_PRODUCT) \
  ROW(X, CONV_NCHW_FCHW_Q,     "conv_2d_nchw_fchw_q",           "ncHW,fchw,,,nfHW",     QUANTIZED_PRODUCT) \
  ROW(X, CONV_NGCHW_GFCHW_Q,   "conv_2d_ngchw_gfchw_q",         "ngcHW,gfchw,,,ngfHW",  QUANTIZED_PRODUCT) \
  ROW(X, CONV_NHWGC_GFHWC_Q,   "conv_2d_nhwgc_gfhwc_q",         "nHWgc,gfhwc,,,nHWgf",  QUANTIZED_PRODUCT) \
  ROW(X, CONV_NDHWC_DHWCF_Q,   "conv_3d_ndhwc_dhwcf_q",         "nDHWc,dhwcf,,,nDHWf",  QUANTIZED_PRODUCT) \
  ROW(X, DEPTHWISE_NHWC_HWC_Q, "depthwise_conv_2d_nhwc_hwc_q",  "nHWc,hwc,,,nHWc",      QUANTIZED_PRODUCT) \
  ROW(X, DEPTHWISE_NHWC_HWCM_Q, "depthwise_conv_2d_nhwc_hwcm_q", "nHWc,hwcm,,,nHWcm",   QUANTIZED_PRODUCT)

#define LINALG_POOLINGS_IN(ROW, X, LAYOUT, layout, indexing) \
  ROW(X, LAYOUT##_SUM,          "pooling_" layout "_sum",          indexing, POOL("add")) \
  ROW(X, LAYOUT##_MAX,          "pooling_" layout "_max",          indexing, POOL("max_signed")) \
  ROW(X, LAYOUT##_MIN,          "pooling_" layout "_min",          indexing, POOL("min_signed")) \
  ROW(X, LAYOUT##_MAX_UNSIGNED, "pooling_" layout "_max_unsigned", indexing, POOL("max_unsigned")) \
  ROW(X, LAYOUT##_MIN_UNSIGNED, "pooling_" layout "_min_unsigned", indexing, POOL("min_unsigned"))

#define LINALG_POOLINGS(ROW, X) \
  LINALG_POOLINGS_IN(ROW, X, POOL_NWC,   "nwc",   "nWc,w,nWc") \
  LINALG_POOLINGS_IN(ROW, X, POOL_NCW,   "ncw",   "ncW,w,ncW") \
  LINALG_POOLINGS_IN(ROW, X, POOL_NHWC,  "nhwc",  "nHWc,hw,nHWc") \
  LINALG_POOLINGS_IN(ROW, X, POOL_NCHW,  "nchw",  "ncHW,hw,ncHW") \
  LINALG_POOLINGS_IN(ROW, X, POOL_NDHWC, "ndhwc", "nDHWc,dhw,nDHWc")

#define LINALG_ELEMENTWISE_OPS(ROW, X) \
  ROW(X, FILL,            "fill",            NULL, CONVERT) \
  ROW(X, COPY,            "copy",            NULL, CONVERT) \
  ROW(X, ADD,             "add",             NULL, APPLY("add")) \
  ROW(X, SUB,             "sub",             NULL, APPLY("sub")) \
  ROW(X, MUL,             "mul",             NULL, APPLY("mul")) \
  ROW(X, DIV,             "div",             NULL, APPLY("div")) \
  ROW(X, DIV_UNSIGNED,    "div_unsigned",    NULL, APPLY("div_unsigned")) \
  ROW(X, MAX,             "max",             NULL, APPLY("max_signed")) \
  ROW(X, MIN,             "min",             NULL, APPLY("min_signed")) \
  ROW(X, POWF,            "powf",            NULL, APPLY("powf")) \
  ROW(X, SELECT,          "select",          NULL, APPLY("select")) \
  ROW(X, ABS,             "abs",             NULL, APPLY("abs")) \
  ROW(X, CEIL,            "ceil",            NULL, APPLY("ceil")) \
  ROW(X, FLOOR,           "floor",           NULL, APPLY("floor")) \
  ROW(X, ROUND,           "round",           NULL, APPLY("round")) \
  ROW(X, NEGF,            "negf",            NULL, APPLY("negf")) \
  ROW(X, EXP,             "exp",             NULL, APPLY("exp")) \
  ROW(X, LOG,             "log",             NULL, APPLY("log")) \
  ROW(X, SQRT,            "sqrt",            NULL, APPLY("sqrt")) \
  ROW(X, RSQRT,           "rsqrt",           NULL, APPLY("rsqrt")) \
  ROW(X, SQUARE,          "square",          NULL, APPLY("square")) \
  ROW(X, RECIPROCAL,      "reciprocal",      NULL, APPLY("reciprocal")) \
  ROW(X, TANH,            "tanh",            NULL, APPLY("tanh")) \
  ROW(X, ERF,             "erf",             NULL, APPLY("erf")) \
  ROW(X, ELEMENTWISE,     "elementwise",     NULL, APPLY_CHOSEN("kind", NULL)) \
  ROW(X, ELEMWISE_UNARY,  "elemwise_unary",  NULL, APPLY_CHOSEN("fun", "exp")) \
  ROW(X, ELEMWISE_BINARY, "elemwise_binary", NULL, APPLY_CHOSEN("fun", "add"))

#define NAMED_LINALG_OPS(ROW, X) \
  LINALG_CONTRACTIONS(ROW, X) LINALG_CONVOLUTIONS(ROW, X) LINALG_POOLINGS(ROW, X) LINALG_ELEMENTWISE_OPS(ROW, X)
// clang-format on
