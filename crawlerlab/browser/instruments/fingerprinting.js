// Reports each use of an API that tells one device from another. fingerprinting.py judges them.
const WEBGL = "getParameter getExtension getSupportedExtensions getShaderPrecisionFormat readPixels";
const APIS = {
  HTMLCanvasElement: "getContext toDataURL toBlob",
  OffscreenCanvas: "getContext convertToBlob",
  CanvasRenderingContext2D: "fillText strokeText font measureText getImageData isPointInPath save restore",
  OffscreenCanvasRenderingContext2D: "fillText strokeText font measureText getImageData save restore",
  WebGLRenderingContext: WEBGL,
  WebGL2RenderingContext: WEBGL,
  BaseAudioContext: "createOscillator createDynamicsCompressor createAnalyser createScriptProcessor",
  OfflineAudioContext: "startRendering",
  AudioBuffer: "getChannelData copyFromChannel",
  AnalyserNode: "getFloatFrequencyData getByteFrequencyData getFloatTimeDomainData getByteTimeDomainData",
  FontFaceSet: "check",
  Window: "queryLocalFonts",
  RTCPeerConnection: "createDataChannel createOffer setLocalDescription localDescription onicecandidate",
  MediaDevices: "enumerateDevices",
  NavigatorUAData: "getHighEntropyValues",
  Navigator: `appVersion connection cookieEnabled deviceMemory doNotTrack getBattery hardwareConcurrency
    language languages maxTouchPoints mimeTypes pdfViewerEnabled platform plugins productSub userAgent
    userAgentData vendor webdriver`,
  Screen: "availHeight availWidth colorDepth pixelDepth",
};
const ENOUGH = 32; // more characters or colours than this change no verdict
const MAX_TEXT_LENGTH = 200;

// What has been done to each canvas stays here until its image is read.
const histories = new WeakMap();
function historyOf(canvas) {
  if (!histories.has(canvas)) histories.set(canvas, { characters: new Set(), colours: new Set(), drawing: false });
  return histories.get(canvas);
}

function write(context, text, colour) {
  const { characters, colours } = historyOf(context.canvas);
  for (const character of `${text}`) if (characters.size < ENOUGH) characters.add(character);
  if (colours.size < ENOUGH) colours.add(colour);
}

function read(canvas, width = canvas.width, height = canvas.height) {
  const { characters, colours, drawing } = historyOf(canvas);
  const side = Math.min(canvas.width, canvas.height, Math.abs(width), Math.abs(height));
  return { image: { side: side || 0, characters: characters.size, colours: colours.size, drawing } };
}

const draws = canvas => void (historyOf(canvas).drawing = true);
const DETAILS = {
  __proto__: null,
  fillText: (context, [text]) => write(context, text, context.fillStyle),
  strokeText: (context, [text]) => write(context, text, context.strokeStyle),
  save: context => draws(context.canvas),
  restore: context => draws(context.canvas),
  toDataURL: canvas => read(canvas),
  toBlob: canvas => read(canvas),
  convertToBlob: canvas => read(canvas),
  getImageData: (context, [, , width, height]) => read(context.canvas, width, height),
  // Read back, since a value that is not valid leaves the font as it was.
  font: (context, given) => given.length && { font: context.font.slice(0, MAX_TEXT_LENGTH) },
  measureText: (_, [text]) => ({ text: `${text}`.slice(0, MAX_TEXT_LENGTH) }),
};

for (const [type, members] of Object.entries(APIS))
  for (const member of members.split(/\s+/)) {
    const api = `${type}.${member}`;
    watch(api, (object, given) => report({ api, ...DETAILS[member]?.(object, given) }));
  }

// A canvas that listens for events is there for the user.
watch("EventTarget.addEventListener", target => target instanceof HTMLCanvasElement && draws(target));
