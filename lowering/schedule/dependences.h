// What the stores in bodies forbid. Two ops *meet* where they use one element and one of them writes it. They *agree*
// along an axis if they meet only at equal coordinates of it, and then may share its loops, in any order.
//   A[i, k] /= A[k, k]      A[i, j] -= A[i, k] · A[k, j]      with i and j above k, agree along i
#pragma once

#include "lowering/schedule/kernel.h"

// Sets the uses of a new member.
void member_find_uses(Scheduler *scheduler, Member *member);
bool members_meet(const Member *a, const Member *b);
bool kernels_meet(const Kernel *a, const Kernel *b);
// Each axis is of its own member's kernel.
bool members_agree(const Member *a, int a_axis, const Member *b, int b_axis);
bool kernels_agree(const Kernel *a, int a_axis, const Kernel *b, int b_axis);
// Whether either meets what the other's operands read, which may be packed ahead of both.
bool operands_meet(const Member *a, const Member *b);
