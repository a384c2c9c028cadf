// Programs include this by habit; all that it should declare is in cuda_runtime.h.
#pragma once

#include "cuda_runtime.h"
