// Package section is the mechanism of both strategies on Windows.
//
// A reference is a handle to a section that the paging file backs. Every holder
// has a handle of its own and closes it at Release, so the kernel's count is the
// only one. The two strategies differ only in how the receiver of an offer gets
// its handle: it duplicates the exporter's, or opens the section's name.
package section
