// Package backendpb is the generated wire form of the backend API. Go backends use package backend instead.
package backendpb

//go:generate go run -C ../../../contrib/protogen . ../../shared/backend/backendpb/backend.proto
