// Package protobuf reads Protocol Buffers messages as values, given their schema.
//
// It goes from the wire straight to values with protowire: building a dynamic
// message first would cost several times as much.
package protobuf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/lockstep/lockstep/internal/setting"
	"github.com/lockstep/lockstep/record"
)

// A File is a compiled .proto file. Goroutines may share it.
type File struct {
	descriptor protoreflect.FileDescriptor
	messages   map[protoreflect.FullName]*Message
}

// A Source returns the text of the .proto file at an import path, or an error
// that matches [fs.ErrNotExist].
type Source func(path string) (string, error)

// Compile compiles the file at path with its imports. Google's and Confluent's
// common files need not be in source.
func Compile(ctx context.Context, path string, source Source) (*File, error) {
	compiler := protocompile.Compiler{
		MaxParallelism: 1,
		Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
			text, err := source(path)
			if errors.Is(err, fs.ErrNotExist) {
				if common, found := commonFile(path); found {
					return common, nil
				}
			}
			if err != nil {
				return protocompile.SearchResult{}, err
			}
			return parse(path, text)
		})),
	}
	compiled, err := compiler.Compile(ctx, path)
	if err != nil {
		return nil, err
	}
	f := &File{descriptor: compiled[0], messages: map[protoreflect.FullName]*Message{}}
	f.addAll(f.descriptor.Messages())
	return f, nil
}

// parse accepts a map that is spelled as a repeated entry with the option
// map_entry. Confluent's Java serializer registers maps so, and the compiler
// takes that only from a descriptor.
func parse(path, text string) (protocompile.SearchResult, error) {
	if !strings.Contains(text, "map_entry") {
		return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
	}
	faults := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), faults)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	parsed, err := parser.ResultFromAST(tree, false, faults)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	markMapEntries(parsed.FileDescriptorProto().GetMessageType())
	return protocompile.SearchResult{Proto: parsed.FileDescriptorProto()}, nil
}

func markMapEntries(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		markMapEntries(message.GetNestedType())
		options := message.GetOptions().GetUninterpretedOption()
		for i, option := range options {
			if option.GetName()[0].GetNamePart() == "map_entry" && option.GetIdentifierValue() == "true" {
				message.Options.MapEntry = new(true)
				message.Options.UninterpretedOption = slices.Delete(options, i, i+1)
				break
			}
		}
	}
}

func (f *File) addAll(descriptors protoreflect.MessageDescriptors) {
	for i := range descriptors.Len() {
		f.message(descriptors.Get(i))
		f.addAll(descriptors.Get(i).Messages())
	}
}

// Named returns the message of this name, with or without its package. An empty
// name stands for the file's only message.
func (f *File) Named(name string) (*Message, error) {
	top := f.descriptor.Messages()
	if name == "" && top.Len() == 1 {
		return f.messages[top.Get(0).FullName()], nil
	}
	for _, full := range []string{string(f.descriptor.Package()) + "." + name, strings.TrimPrefix(name, ".")} {
		if message, found := f.messages[protoreflect.FullName(full)]; found {
			return message, nil
		}
	}
	names := make([]string, top.Len())
	for i := range names {
		names[i] = string(top.Get(i).Name())
	}
	return nil, fmt.Errorf("must name one of the messages of %s: %s%s", f.descriptor.Path(), strings.Join(names, ", "), setting.Suggest(name, names))
}

// At returns the message that indexes lead to: first among the file's messages,
// then among the nested ones. Its error is a [record.Reject].
func (f *File) At(indexes []int) (*Message, error) {
	var found protoreflect.MessageDescriptor
	among := f.descriptor.Messages()
	for _, index := range indexes {
		if index < 0 || index >= among.Len() || among.Get(index).IsMapEntry() {
			return nil, record.Rejectf(code, "the message indexes %v lead to no message of the schema: check the producer's serializer", indexes)
		}
		found = among.Get(index)
		among = found.Messages()
	}
	return f.messages[found.FullName()], nil
}
