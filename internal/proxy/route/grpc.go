package route

import (
	"encoding/binary"
	"errors"
	"net/http"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	kserveService = "/inference.GRPCInferenceService/"
	// A gRPC message follows a byte that says if it is compressed, and its length.
	grpcPrefix = 5
)

var errGRPC = errors.New("it is not one whole, uncompressed gRPC message")

// IsGRPC reports whether r is a gRPC call.
func IsGRPC(r *http.Request) bool {
	if r.ProtoMajor != 2 {
		return false
	}
	kind := r.Header.Get("Content-Type")
	return strings.HasPrefix(kind, "application/grpc") && !strings.HasPrefix(kind, "application/grpc-web")
}

// namesModelInMessage is true of KServe's unary calls whose field 1 is the model.
func namesModelInMessage(path string) bool {
	method, ok := strings.CutPrefix(path, kserveService)
	return ok && (method == "ModelInfer" || method == "ModelMetadata" || method == "ModelConfig" || method == "ModelReady")
}

// scanGRPC finds field 1 of a unary call's message, with its length prefix.
func scanGRPC(data []byte) (fields, error) {
	var f fields
	if len(data) < grpcPrefix || data[0] != 0 || int(binary.BigEndian.Uint32(data[1:])) != len(data)-grpcPrefix {
		return f, errGRPC
	}
	for i := grpcPrefix; i < len(data); {
		number, kind, n := protowire.ConsumeField(data[i:])
		if n < 0 {
			return fields{}, errGRPC
		}
		if number == 1 && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data[i:])
			f.model = span{i + tag, i + n}
		}
		i += n
	}
	return f, nil
}
