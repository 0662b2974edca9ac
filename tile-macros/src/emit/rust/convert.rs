//! Prints a `Convert` as the struct of its arguments, with what the runtime needs to load and launch it.

use proc_macro2::TokenStream;
use quote::quote;

use super::Library;
use crate::emit::cuda;
use crate::parse::Header;
use crate::plan::Spec;
use crate::plan::convert::ConvertPlan;

pub(super) fn item(library: &Library, spec: &Spec, plan: &ConvertPlan, cuda: &str) -> TokenStream {
    let Header { attributes, visibility, name, .. } = &super::docs::documented(spec);
    let element = library.element(plan.conversion.element);
    let [source, destination] = [plan.conversion.source, plan.conversion.destination].map(|order| library.order(order));
    let (text, kernel) = (spec.header.text(), copy_kernel(library, &cuda::names::item(spec), plan));
    quote! {
        #attributes
        #visibility struct #name<'a> {
            /// The matrix that is read. It has the destination's batches, or one that they all get.
            pub source: #library::Matrix<'a, #element, #source>,
            /// The same rows and columns in the other layout.
            pub destination: #library::MatrixMut<'a, #element, #destination>,
        }

        #[allow(dead_code)]
        impl #name<'static> {
            /// The CUDA source of the kernel.
            pub const CUDA: &'static ::core::primitive::str = #cuda;

            /// Compiles the kernel for `device`, or takes it from the cache.
            pub fn load(device: &#library::Device) -> #library::Result<#library::Kernel<Self>> {
                #library::Kernel::load(device)
            }
        }

        impl #library::__private::Declared for #name<'static> {}

        impl #library::KernelSpec for #name<'static> {
            type Arguments<'a> = #name<'a>;
            type Loaded = #library::__private::LoadedCopy;

            fn compile(device: &#library::Device) -> #library::Result<Self::Loaded> {
                Self::Loaded::new(device, #text, Self::CUDA, #kernel)
            }

            fn enqueue(
                loaded: &Self::Loaded,
                stream: &#library::Stream,
                arguments: #name<'_>,
                _: #library::__private::Scratch<'_>,
            ) -> #library::Result<()> {
                loaded.launch(stream, arguments.source, arguments.destination)
            }
        }
    }
}

/// What the runtime must know of the kernel called `entry`.
pub(super) fn copy_kernel(library: &Library, entry: &str, plan: &ConvertPlan) -> TokenStream {
    tiled_kernel(library, entry, plan.tile, plan.threads, plan.shared_bytes())
}

/// The same of any kernel whose blocks each take a tile.
pub(super) fn tiled_kernel(
    library: &Library,
    entry: &str,
    [rows, columns]: [usize; 2],
    threads: usize,
    shared_bytes: usize,
) -> TokenStream {
    quote! {
        #library::__private::CopyKernel {
            entry: #entry,
            tile: [#rows, #columns],
            threads: #threads,
            shared_bytes: #shared_bytes,
        }
    }
}
