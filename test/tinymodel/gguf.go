package main

import (
	"encoding/binary"
	"slices"
)

// The types of a metadata value, as GGUF numbers them.
const (
	typeUint32  uint32 = 4
	typeInt32   uint32 = 5
	typeFloat32 uint32 = 6
	typeBool    uint32 = 7
	typeString  uint32 = 8
	typeArray   uint32 = 9
)

const (
	ggufVersion uint32 = 3
	tensorF32   uint32 = 0
	alignment          = 32
)

// A gguf is a file in llama.cpp's format, built section by section.
type gguf struct {
	keys, tensors         uint64
	metadata, index, data []byte
}

type number interface {
	uint32 | uint64 | int32 | float32
}

func appendNumbers[N number](b []byte, values ...N) []byte {
	b, _ = binary.Append(b, binary.LittleEndian, values) // Numbers always encode.
	return b
}

func appendString(b []byte, text string) []byte {
	return append(appendNumbers(b, uint64(len(text))), text...)
}

func pad(b []byte) []byte { return append(b, make([]byte, -len(b)&(alignment-1))...) }

func (g *gguf) set(key string, kind uint32, value []byte) {
	g.keys++
	g.metadata = append(appendNumbers(appendString(g.metadata, key), kind), value...)
}

func (g *gguf) setString(key, text string)     { g.set(key, typeString, appendString(nil, text)) }
func (g *gguf) setUint(key string, n uint32)   { g.set(key, typeUint32, appendNumbers(nil, n)) }
func (g *gguf) setFloat(key string, f float32) { g.set(key, typeFloat32, appendNumbers(nil, f)) }

func (g *gguf) setStrings(key string, texts []string) {
	value := arrayHeader(typeString, len(texts))
	for _, text := range texts {
		value = appendString(value, text)
	}
	g.set(key, typeArray, value)
}

func setNumbers[N number](g *gguf, key string, kind uint32, values []N) {
	g.set(key, typeArray, appendNumbers(arrayHeader(kind, len(values)), values...))
}

func arrayHeader(kind uint32, length int) []byte {
	return appendNumbers(appendNumbers(nil, kind), uint64(length))
}

// addTensor takes the shape with the dimension that varies fastest first.
func (g *gguf) addTensor(name string, values []float32, shape ...int) {
	g.tensors++
	g.index = appendNumbers(appendString(g.index, name), uint32(len(shape)))
	for _, n := range shape {
		g.index = appendNumbers(g.index, uint64(n))
	}
	g.index = appendNumbers(appendNumbers(g.index, tensorF32), uint64(len(g.data)))
	g.data = pad(appendNumbers(g.data, values...))
}

func (g *gguf) bytes() []byte {
	header := appendNumbers(appendNumbers([]byte("GGUF"), ggufVersion), g.tensors, g.keys)
	return append(pad(slices.Concat(header, g.metadata, g.index)), g.data...)
}
