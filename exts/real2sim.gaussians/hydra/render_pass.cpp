#include "render_pass.h"

#include <pxr/imaging/hd/camera.h>
#include <pxr/imaging/hd/renderBuffer.h>
#include <pxr/imaging/hd/renderPassState.h>

#include <algorithm>

#include "prims.h"
#include "render_delegate.h"

PXR_NAMESPACE_OPEN_SCOPE

namespace {

template <typename T>
bool Contains(const std::vector<T>& values, const T& value) {
    return std::find(values.begin(), values.end(), value) != values.end();
}

bool IsUnder(const SdfPath& id, const SdfPathVector& roots) {
    return std::any_of(roots.begin(), roots.end(), [&](const SdfPath& root) { return id.HasPrefix(root); });
}

// A host that gives a viewport and no framing sizes the buffers to it.
GfRect2i Window(const HdRenderPassState& state) {
    if (state.GetFraming().IsValid()) return state.GetFraming().dataWindow;
    return GfRect2i(GfVec2i(0), int(state.GetViewport()[2]), int(state.GetViewport()[3]));
}

}  // namespace

void HdReal2SimRenderPass::_Execute(const HdRenderPassStateSharedPtr& state,
                                    const TfTokenVector& renderTags) {
    const HdRenderIndex& index = *GetRenderIndex();
    HdReal2SimRequest request;
    for (const HdRenderPassAovBinding& output : state->GetAovBindings()) {
        const HdRenderBuffer* buffer = output.renderBuffer;
        if (buffer && buffer->GetWidth() && buffer->GetHeight()) request.outputs.push_back(output);
    }
    request.window = Window(*state);
    if (request.outputs.empty() || request.window.IsEmpty()) return;
    const HdCamera* camera = state->GetCamera();
    if (!camera) return _Report({"Hydra has no such camera; it cannot look through one inside an instance"});
    request.items = _Items(renderTags);
    request.camera = HdReal2SimSource::Of(index, camera->GetId());
    request.stageFromCamera = camera->GetTransform();
    request.projection = state->GetProjectionMatrix();
    request.linear = static_cast<HdReal2SimRenderDelegate*>(index.GetRenderDelegate())->WantsLinearColour();
    _Report(_bridge.Paint(request));
}

// Hidden prims are listed with no placements, so that their splats stay loaded.
std::vector<HdReal2SimItem> HdReal2SimRenderPass::_Items(const TfTokenVector& renderTags) const {
    HdRenderIndex& index = *GetRenderIndex();
    const HdRprimCollection& collection = GetRprimCollection();
    std::vector<HdReal2SimItem> items;
    for (const SdfPath& id : index.GetRprimIds()) {
        const HdReal2SimSource source = HdReal2SimSource::Of(index, id);
        if (!source.prim) continue;
        const auto& prim = static_cast<const HdReal2SimRprim&>(*index.GetRprim(id));
        const bool isShown =
            prim.IsDrawn() && (renderTags.empty() || Contains(renderTags, prim.GetRenderTag())) &&
            IsUnder(id, collection.GetRootPaths()) && !IsUnder(id, collection.GetExcludePaths());
        items.push_back(
            {id, source, isShown ? prim.Placements() : VtMatrix4dArray(), prim.GetPrimId(), prim.Revision()});
    }
    for (const SdfPath& id :
         index.GetSprimSubtree(HdPrimTypeTokens->domeLight, SdfPath::AbsoluteRootPath())) {
        const auto& dome =
            static_cast<const HdReal2SimDome&>(*index.GetSprim(HdPrimTypeTokens->domeLight, id));
        const HdReal2SimSource source = HdReal2SimSource::Of(index, id);
        if (source.prim) items.push_back({id, source, dome.Placements()});
    }
    return items;
}

// As errors, which make a batch render fail. Each is raised once while it lasts, and a viewer carries on.
void HdReal2SimRenderPass::_Report(std::vector<std::string> problems) {
    for (const std::string& problem : problems) {
        if (!Contains(_reported, problem)) TF_RUNTIME_ERROR("Real2Sim: %s", problem.c_str());
    }
    _reported = std::move(problems);
}

PXR_NAMESPACE_CLOSE_SCOPE
