#include "textflag.h"

// func skipEscapedQuotes(text []byte) int
TEXT ·skipEscapedQuotes(SB), NOSPLIT, $0-32
	MOVQ       text_base+0(FP), SI
	MOVQ       text_len+8(FP), CX
	SUBQ       $18, CX                  // The last offset with a whole block after it.
	MOVQ       $0x2222222222222222, DX
	MOVQ       DX, X6
	PUNPCKLQDQ X6, X6                   // Quotes.
	MOVQ       $0x5c5c5c5c5c5c5c5c, DX
	MOVQ       DX, X7
	PUNPCKLQDQ X7, X7                   // Backslashes.
	XORQ       AX, AX

next:
	CMPQ     AX, CX
	JGT      done
	MOVOU    (SI)(AX*1), X0
	MOVOU    1(SI)(AX*1), X1
	MOVOU    2(SI)(AX*1), X2
	PCMPEQB  X7, X0
	PCMPEQB  X7, X1
	PCMPEQB  X6, X2
	PANDN    X1, X0                     // After exactly one backslash.
	PANDN    X2, X0                     // A quote, and not after one.
	PMOVMSKB X0, DX
	TESTL    DX, DX
	JNZ      done
	ADDQ     $16, AX
	JMP      next

done:
	MOVQ AX, ret+24(FP)
	RET
